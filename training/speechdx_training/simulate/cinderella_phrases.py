"""The model-written words and phrases from which aphasic retellings are made."""

from speechdx_training.simulate.sampling import split_phrases

FILLERS = split_phrases("um, uh, uh, um, uh, er, ah, oh, hmm")
HEALTHY_ASIDES = split_phrases(
    """i think, you know, i guess, i mean, like, of course, basically, if i remember right, anyway,
    or something, let me think, i believe, well, let's see, or whatever, actually, i forget"""
)
HEALTHY_HESITATIONS = split_phrases(
    "um, uh, um, uh, oh, i think it's, i want to say, what was it, you know"
)

# Fluent aphasia: the speaker knows that a word is missing or wrong, and tries to repair it.
WORD_SEARCHES = split_phrases(
    """what do you call it, what's it called, oh what is it, what's the word, i know it, you know,
    i can't think of the word, i can't think of it, it's on the tip of my tongue, oh shoot, oh dear,
    i know what it is, oh i know this, what do they call that, i can see it, wait a minute, hold on,
    i can't get the word, the name won't come, i can't remember the name, oh darn it, oh come on,
    i had it a second ago, you know what i mean, how do you say it, i've lost the word, oh gosh,
    what is that word, i know it but i can't say it, give me a second, it'll come to me"""
)
ABANDONED_SEARCHES = split_phrases(
    """anyway, well anyway, i can't get it, never mind, you know the one, whatever it's called,
    that thing, i don't know the word, it's gone, one of those, you know, i can't think of it"""
)
CONFIRMATIONS = split_phrases(
    "that's it, yes, that's the word, there, yeah, right, there we go, that's right"
)
REJECTIONS = split_phrases(
    "no, no, no no, no that's not it, no wait, i mean, that's not right, not that, sorry"
)
FAILED_ATTEMPTS = split_phrases(
    """i can't say it, that's a hard one, why can't i say that, close enough, let me try again,
    it won't come out right, oh that word, i know how it goes, you know what i'm trying to say"""
)
EMPTY_NOUNS = split_phrases(
    """thing, thing, thing, things, stuff, one, thingy, place, person, people, whatsit, other one,
    something, big thing, you know, whatchamacallit, lady, guy"""
)
EMPTY_VERBS = split_phrases(
    "did the thing, does something, did that, um did, what do you do, you know"
)
CIRCUMLOCUTIONS = {
    name: split_phrases(descriptions)
    for names, descriptions in {
        "cinderella": "the girl, the young one, the one it's about, what's her name",
        "stepmother stepmom stepmum mother": """not her real mother, the other mother,
            the mean lady, the one her father married, the woman who's in charge""",
        "stepsister sister daughter": """the other girls, the two mean ones, not her real sisters,
            the ones that belong to the lady""",
        "godmother fairy": """the lady with the magic, the nice old lady, the one who helps,
            the one with the stick, the magic person, the one with the wings""",
        "prince king duke": """the man, the king's boy, the important man, the young fellow,
            the one who's going to be king, the royal one""",
        "ball party dance": """the big thing where they dance, where everybody gets dressed up,
            the thing with the music, the big do, like a party""",
        "pumpkin": """the orange thing, you have it at halloween, it's big and round,
            you make a pie with it, it grows in the garden, the thing you carve""",
        "carriage coach": """the thing you ride in, it has wheels, like a car but old,
            the thing the horses pull, what you go in""",
        "slipper shoe": """the thing for your foot, what you wear on your feet, it goes on here,
            the thing you walk in, you can see through it""",
        "dress gown rag clothe": """the thing you wear, what ladies put on, the long pretty thing,
            something to wear""",
        "mouse rat bird": """the little animals, the ones that eat cheese, little gray things,
            the ones with the tails, the cat chases them""",
        "horse": "the big animals, the ones you ride, the ones that pull it",
        "wand magic spell": "the stick, the thing she waves, the thing that goes poof",
        "clock midnight o'clock time": """the thing that tells time, when it gets late,
            when both hands are up, the thing that goes bong, the middle of the night""",
        "castle palace house kingdom": "the big place, where the king lives, where they live",
        "stair step": "the things you go down, where you walk up and down",
        "invitation letter": "the paper, the thing in the mail, it says you can come",
        "broom floor chore dish": "the thing you sweep with, what you clean, what you do at home",
        "wedding wife": "when you get the ring, what you do in church",
        "glass": "like a window, the clear stuff, the stuff that breaks",
    }.items()
    for name in names.split()
}
NEAR_MISSES = {
    name: split_phrases(misses)
    for names, misses in {
        "stepmother mother godmother fairy": "grandmother, aunt, sister, mother-in-law, angel",
        "stepsister sister daughter girl": "brothers, cousins, daughters, boy",
        "prince king father": "queen, president, princess, husband",
        "pumpkin": "potato, apple, squash, melon, tomato",
        "carriage coach": "car, wagon, truck, bus",
        "slipper shoe foot": "sock, boot, glove, hand, hat",
        "dress gown": "coat, shirt, skirt, suit",
        "mouse horse bird": "cats, rabbits, cows, dogs",
        "clock midnight": "watch, noon, morning, ten",
        "castle palace ball": "church, hotel, game, school",
    }.items()
    for name in names.split()
}

# Impaired comprehension: speech is fluent, and the speaker does not notice errors.
UNRELATED_NOUNS = split_phrases(
    """table, window, chicken, paper, water, button, doctor, barn, money, basket, train, butter,
    pencil, office, coffee, blanket, river, ladder, engine, bread, pocket, church, weather, spoon,
    telephone, fence, garage, dinner, bottle, chair, boat, number, business, machine, hammer, soup,
    carpet, tractor, sandwich, bucket, pillow, radio, ticket, kettle, mountain, cabbage, tuesday,
    people, fellow, boys, things, ones, part, side, way, piece, top, lady, man, brother, place"""
)
UNRELATED_VERBS = split_phrases(
    """cooked, painted, folded, parked, mailed, planted, boiled, washing, driving, talking, fixed,
    opened, working, sold, counting, poured, carried, went, did, had, got, put, made, doing"""
)
EMPTY_SPEECH = split_phrases(
    """and all that, and all of that sort of thing, you see, you know how they do, and so forth,
    and that's the way it was, and they had it all over there, which is what i always said,
    and it was very nice, and i did that too, just like anybody would, and there it is, of course,
    and they were doing it and doing it, over here and over there, and that was the whole thing,
    because that's what they do with them, and i told them so myself, and everything like that,
    and he had one and she had one, and it goes right along with the other one, isn't that right,
    we used to have those all the time, and they put it up and they put it down, sure they did,
    and that was fine with me, so there you are, and it was all for the other ones,
    and i said well that's all right, as far as that goes, one way or the other, oh yes, oh sure,
    and they come and they go, but it wasn't the same as it was before it was, and away they went,
    and my wife has one just the same, i know all about it, and that's how you get them,
    and they had plenty of it, and this one here is going with that one, it's a wonderful thing,
    which they didn't but they did, and so on and so on, like i was telling you, naturally"""
)
# Each "#" is replaced by a wrong or invented word.
JARGON_TEMPLATES = split_phrases(
    """and the # was # with the #, and they had a # for the #, with all the # and the #,
    and he # it over the #, because she was a # of the #, and it was so # and #, a real nice #,
    and i had a # like that, and they were # and # all the time, so the # went to the #,
    and that's the # of it, right on the #, and you have to # the #, which is a #"""
)
FUNCTION_WORDS = split_phrases(
    "of, with, for, on, to, at, by, he, she, they, it, them, his, was, is, the"
)
ONSETS = split_phrases(
    """b, bl, br, d, dr, f, fl, fr, g, gl, gr, k, cl, cr, l, m, n, p, pl, pr, s, sk, sl, sn, sp, t,
    tr, v, w, z, sh, ch"""
)
CODAS = split_phrases(
    "b, bb, d, ff, g, ck, l, ll, m, mp, n, nd, nk, p, r, rb, rn, rt, sh, sk, t, tt, v, z"
)
ENDINGS = (
    "",
    "",
    *split_phrases("er, ers, le, les, in, ing, ed, y, et, on, a, en, us, ity, ation, o, ish"),
)

# Non-fluent aphasia: effortful content words, and a few stock phrases that come easily.
AUTOMATISMS = split_phrases(
    """yeah, yes, no, okay, oh boy, and, and uh, and um, and then, oh, well, good, bad, sad, nice,
    i don't know, no no, yeah yeah, oh man, wow, hard, happy, gone, done, one two, poof, wait,
    oh god, right, too, but, you know, can't, uh-huh, mm, that's it"""
)
STALLS = split_phrases("i don't know, i can't, that's all, um, uh, yeah, well")
