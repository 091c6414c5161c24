"""Topic words that identify a description of the Cookie Theft picture."""

from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set
from speechdx.tasks.discourse.cookie_theft import picture
from speechdx.tasks.discourse.cookie_theft.picture import ENTITIES
from speechdx.tasks.topic import GENDERED_PRONOUNS, Topic

_PICTURE_WORDS = frozenset[str]().union(
    *ENTITIES.values(),
    picture.CHILDREN,
    picture.TAP,
    picture.STEALING,
    picture.FALLING,
    picture.WASHING,
    picture.OVERFLOWING,
    expand_verbs("reach climb pour"),
    expand_nouns("floor apron counter lid wet"),
)
_NONSPECIFIC_WORDS = make_word_set(
    "man guy chap fellow wife parent seat treat junior youth teenager dude mothers ladies press "
    "presses steps nets shades landscape barrel"
)

TOPIC = Topic(
    distinctive=expand_nouns(
        "cookie cooky biscuit bickie jar stool footstool sink faucet dishcloth"
    )
    | expand_nouns("cupboard cabinet")
    | expand_verbs("overflow"),
    related=_PICTURE_WORDS - _NONSPECIFIC_WORDS,
    characters=GENDERED_PRONOUNS
    | picture.CHILDREN
    | ENTITIES["boy"]
    | ENTITIES["girl"]
    | ENTITIES["woman"],
)
