"""Words that surround the answers in any word-list task. A `Lexicon` can extend these sets."""

from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set

# Ignored before an answer: "oh, and there's a table" is the intrusion "table".
LEAD_INS = make_word_set(
    "a an the and or then also oh ooh ok okay well so yes yeah plus maybe like about how what "
    "there there's theres is are course of some"
)
# A phrase that contains one of these, or a function word, is a remark and not an intrusion.
STOPWORDS = (
    expand_nouns("thing kind type sort one name word lot load minute second time")
    | expand_verbs(
        "think know see say remember forget mean guess count name start stop finish wait hang"
    )
    | expand_verbs("go try help live come look want need repeat continue begin pass")
    | make_word_set(
        "i you it he she we they that this to at on in do does did be me her go no not none nil "
        "nothing said forgot thought got gone done ready right alright fine good great sure sorry "
        "thanks thank please hard difficult easy terrible awful silly stupid blank stuck mind "
        "brain memory gosh golly gee god goodness heavens lord jeez wow boy man oops huh ha haha "
        "hey nope yep phew ugh damn darn shoot mhm mm-hmm uh-huh hello hi bye etc cetera dunno "
        "gonna lemme lets dont cant im thats fluency uhm hum honestly actually obviously different "
        "such example instance"
    )
)
MODIFIERS = make_word_set(
    "big small little large giant tiny baby young old wild nice fat "
    "black white brown red grey gray yellow green blue orange pink"
)
IDIOMS = frozenset({("dear", "me")})
IMPLAUSIBLE_PHRASES = make_word_set(
    "at be course did do does he her how in it on she that the to we"
)
