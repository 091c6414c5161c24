"""Word lists for the entities and actions in the Cookie Theft picture."""

from speechdx.nlp.inflection import expand_nouns, expand_verbs, make_word_set, split_word_parts

ENTITIES = {
    "boy": make_word_set(
        "boy boys son brother lad laddie kid child guy fellow fella chap bloke man"
    )
    | make_word_set(
        "feller sonny junior schoolboy youngster youth teenager nipper boyo chappie dude"
    ),
    "girl": make_word_set("girl girls daughter sister sis lass lassie gal girlie schoolgirl missy"),
    "woman": make_word_set(
        "woman women mother mom mommy momma mama ma mum mummy mam mammy lady wife"
    )
    | make_word_set("housewife homemaker parent mothers ladies mamma mommie missus missis maw"),
    "kitchen": expand_nouns("kitchen kitchenette scullery"),
    "exterior": make_word_set("outside outdoors exterior grass scenery shrubbery foliage greenery")
    | expand_nouns(
        "garden yard backyard lawn path pathway walkway sidewalk driveway tree bush shrub"
    )
    | expand_nouns("hedge garage footpath flowerbed landscape landscaping"),
    "cookie": expand_nouns(
        "cookie cooky biscuit bickie bikkie biccy biccie bicky bikky cake treat snack"
    )
    | expand_nouns("goody goodie"),
    "jar": expand_nouns("jar container canister tin barrel") | make_word_set("crock"),
    "stool": expand_nouns("stool footstool stepstool barstool ladder stepladder chair bench seat")
    | make_word_set("steps"),
    "sink": expand_nouns("sink basin washbasin"),
    "plate": make_word_set("plate platter dish"),
    "dishcloth": expand_nouns(
        "dishcloth dishtowel dishrag towel cloth rag washcloth teatowel napkin"
    )
    | expand_nouns("teacloth washrag"),
    "water": make_word_set("water dishwater puddle"),
    "window": expand_nouns("window windowsill windowpane"),
    "cupboard": expand_nouns(
        "cupboard cabinet closet pantry larder cabinetry press almirah dresser"
    )
    | make_word_set("shelf shelves"),
    "dishes": make_word_set("dishes crockery china dishware tableware pots vessels utensils")
    | make_word_set("plates platters delph delft crocks")
    | expand_nouns("cup teacup saucer mug bowl"),
    "curtains": expand_nouns("curtain drape drapery valance")
    | make_word_set("blinds curtained nets sheers shades"),
}

ACTIONS = (
    "boy takes cookies",
    "boy or stool falls",
    "woman washes or dries dishes",
    "water overflows",
    "girl's action",
    "woman ignores the overflow",
    "woman ignores the children",
)

CHILDREN = make_word_set("children kids youngsters young'uns siblings")
TAP = expand_nouns("tap faucet spigot")
FLOOR = make_word_set("floor ground lino linoleum")

STEALING = expand_verbs(
    "steal raid sneak pinch nick swipe snitch pilfer filch rob"
) | make_word_set("stole stolen snuck")
TAKING = expand_verbs("take get grab reach snatch remove fetch pull lift help") | make_word_set(
    "took taken after into"
)
FALLING = expand_verbs(
    "fall tip topple tilt wobble tumble slip teeter totter overturn collapse"
) | (make_word_set("fell fallen wobbly tippy unsteady unstable overbalancing"))
WASHING = expand_verbs("wash dry wipe clean rinse polish scrub")
OVERFLOWING = expand_verbs("overflow spill flood overrun") | make_word_set("spilt overflown")
FLOWING = expand_verbs(
    "run pour go come drip cascade splash gush leak flow stream fall"
) | make_word_set("ran went gone came")
GIRL_ACTIONS = expand_verbs(
    "reach ask want laugh giggle wait hold receive take eat tell signal shush hush point watch "
    "help assist egg beg stretch gesture motion raise accept encourage smile whisper grab"
) | make_word_set("held told took getting finger")
NOTICING = expand_verbs(
    "notice see look know realize realise care watch mind hear"
) | make_word_set("seen knew heard aware attention concerned clue idea")
IGNORING = expand_verbs("ignore daydream dream forget neglect") | make_word_set(
    "oblivious unaware unconcerned indifferent distracted preoccupied forgot forgotten "
    "absentminded unbothered inattentive unnoticed"
)
ACTION_CATEGORIES = (
    STEALING,
    TAKING,
    FALLING,
    WASHING,
    OVERFLOWING,
    FLOWING,
    GIRL_ACTIONS,
    NOTICING,
    IGNORING,
)


def find_entities(form: str) -> list[str]:
    """Return the `ENTITIES` that `form` can name: two for "cookie-jar", one for "dish-towel"."""
    compound, parts = form.replace("-", ""), split_word_parts(form)
    compound_matches = [entity for entity, forms in ENTITIES.items() if compound in forms]
    return compound_matches or [
        entity for entity, forms in ENTITIES.items() if not forms.isdisjoint(parts)
    ]
