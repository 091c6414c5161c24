"""The model-written words and phrases from which impaired descriptions are made."""

from speechdx_training.simulate.sampling import split_phrases

# The words for each part of the picture, and how likely an impaired speaker is to omit that part.
# Peripheral details are the most likely to be omitted.
OMISSION_PROBABILITIES = {
    split_phrases("window, outside, garden, yard, lawn, path, bush, shrub, tree, grass"): 0.8,
    split_phrases("curtain, drape"): 0.9,
    split_phrases("cup, counter, saucer"): 0.8,
    split_phrases("kitchen"): 0.6,
    split_phrases("cupboard, cabinet, shelf, lid"): 0.5,
    split_phrases("towel, cloth, dishcloth, apron"): 0.6,
    split_phrases("notice, oblivious, unaware, ignore, attention, daydream"): 0.8,
    split_phrases("faucet, tap, puddle, overflow"): 0.4,
    split_phrases("girl, sister, daughter"): 0.25,
    split_phrases("stool, tip"): 0.2,
    split_phrases("sink, water"): 0.15,
}

PRONOUNS = {
    **dict.fromkeys(split_phrases("boy, son, brother, lad, fellow, kid"), ("he", "him")),
    **dict.fromkeys(
        split_phrases("girl, sister, daughter, mother, mom, mum, mama, woman, lady"), ("she", "her")
    ),
    **dict.fromkeys(split_phrases("children, kids"), ("they", "them")),
}

# Related words and circumlocutions, for when the speaker cannot find a word.
CIRCUMLOCUTIONS = {
    "stool": split_phrases("chair, ladder, bench, thing you sit on, thing he's on, step thing"),
    "jar": split_phrases("box, can, pot, bottle, thing they keep them in"),
    "cookie": split_phrases("cake, candy, thing to eat, sweet thing"),
    "biscuit": split_phrases("cake, bread, thing you eat"),
    "sink": split_phrases("tub, bowl, bath, place where you wash, water thing"),
    "plate": split_phrases("pan, round thing, bowl, thing you eat off"),
    "dish": split_phrases("pan, pot, washing"),
    "cupboard": split_phrases("closet, door, place up there, box up there"),
    "cabinet": split_phrases("closet, drawer, high place"),
    "window": split_phrases("door, glass, mirror, place you look out"),
    "curtain": split_phrases("cloth, sheet, thing that hangs"),
    "faucet": split_phrases("pipe, handle, thing you turn"),
    "tap": split_phrases("pipe, hose, thing it comes out of"),
    "water": split_phrases("wet, rain, wet stuff"),
    "floor": split_phrases("ground, bottom, down part"),
    "towel": split_phrases("rag, paper, thing you wipe with"),
    "mother": split_phrases("lady, girl, wife, big one"),
    "woman": split_phrases("girl, lady, person, big one"),
    "boy": split_phrases("man, little one, fella, one up there"),
    "girl": split_phrases("other one, little one, baby, one down there"),
}

# Minimal statements about each part of the picture.
MINIMAL_STATEMENTS = {
    "boy": split_phrases(
        "there's a boy, that's a boy, the boy is up there, the boy is there, a boy"
    ),
    "girl": split_phrases("there's a girl, the girl is there, she wants one, the girl is standing"),
    "sister": split_phrases(
        "that's a girl, and the girl, she's looking at him, she's a little girl"
    ),
    "mother": split_phrases("the mother is there, there's the mother, the mother is working"),
    "woman": split_phrases("that's a lady, the lady is standing, there's a woman, and the lady"),
    "cookie": split_phrases(
        "he's getting cookies, he wants a cookie, that's cookies, he's got one"
    ),
    "stool": split_phrases("he's going to fall, he's on a chair, he's up high, it's falling"),
    "water": split_phrases("there's water, the water is on, it's all wet, and the water"),
    "sink": split_phrases("it's running, that's water, it's coming out, the water is running"),
    "dish": split_phrases("she's washing, she's doing dishes, she's washing up, and the dishes"),
    "plate": split_phrases("she has a dish, she's cleaning, she's wiping it, that's a plate"),
    "window": split_phrases("there's a window, that's outside, and a window"),
}

EMPTY_NOUNS = split_phrases(
    "thing, thing, thing, thing there, stuff, one, whatever, whatchamacallit"
)
EMPTY_PLURALS = split_phrases("things, things, things there, stuff, ones")
EMPTY_PHRASES = split_phrases(
    "it, it, that, that, this, something, that thing, this one, that there"
)
EMPTY_PLURAL_PHRASES = split_phrases("them, those, some, those things, some of those, something")
EMPTY_VERBS = {
    "VBG": split_phrases("doing, getting, going"),
    "VBZ": split_phrases("does, gets, goes"),
    "VB": split_phrases("do, get, go"),
    "VBN": split_phrases("done, got, gone"),
}

WORD_SEARCHES = split_phrases(
    """what do you call it, what is it, what's it called, oh what is that, you know,
    what's the word, I can't think of it, oh I know it, whatever you call it, oh dear,
    I forget the name, what do they call them, I can't say it, oh you know what I mean, no"""
)
REMARKS = split_phrases(
    """I don't know, I don't know, I don't know what that is, I don't know what she's doing,
    I don't know what he's doing, I can't think, I can't remember, I used to know that,
    I can't think of the name of it, it's gone now, did I say that, I said that already,
    what was I saying, what am I supposed to do, is that right, is that what you want,
    I'm not good at this, my words don't come, there's something there, and there's this here,
    and that's that one, and there's another one, she's doing something, he's doing something,
    they're doing things, it's going all over, and that's going down there, he's up there,
    and she's just there, and this one here, there's things over there, that's not good,
    I had one of those, we used to do that, my mother had that, that's nice, oh my,
    I don't know who they are, I can't tell, and something else, that's all I know,
    I don't see anything, and he's going to, and she's got the, and there's a, it's a"""
)

# Both groups say these.
FILLERS = split_phrases("um, uh, uh, um, er")
OPENERS = split_phrases("well, and, and, and then, so, oh, okay, let's see, I guess, now")
