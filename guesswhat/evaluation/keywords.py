"""The English keywords by which language.py tells what a question is about.

A question is about an *attribute* ("is it red?"), an *object* ("is it a dog?") or a *super-category*, which
is a group of objects ("is it an animal?"). language.py adds the data's own category names to these lists.

The lists are model-labelled: a language model wrote them, not a human annotator.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words for a broad region of the picture.
REGIONS = _words(
    "left right top bottom upper lower front back foreground background middle center centre half side"
)
# Words that pick out a place within a region.
PLACES = _words("""
    edge corner far very extreme end leftmost rightmost topmost closest nearest farthest furthest high low
    first second third fourth fifth last 1st 2nd 3rd 4th 5th next beside between behind above below under
    touching
""")
# Words that make a question one about location, without telling how precise it is.
_RELATIONS = _words(
    "on in at near close closer inside outside up down over row towards toward around against"
)

# The keywords of each kind of attribute. A question with keywords of several kinds gets the first kind.
ATTRIBUTES = {
    "colour": _words("""
        color colour colored coloured white red black blue green yellow orange brown pink silver grey gray
        purple gold golden tan beige dark bright
    """),
    "shape": _words("shape shaped round square circle circular oval rectangle rectangular triangle flat"),
    "size": _words("""
        size big bigger biggest large larger largest small smaller smallest little tiny tall taller tallest
        short shorter long huge
    """),
    "texture": _words("made metal wood wooden plastic ceramic leather striped stripes plaid pattern soft"),
    "action": _words("""
        wearing wear wears worn holding hold held sitting standing facing walking riding looking carrying
        playing eating flying hanging lying laying leaning parked running driving moving
    """),
    "location": REGIONS | PLACES | _RELATIONS,
}

# The last word of each category of the COCO dataset ("light" for "traffic light"), and then other words that
# players use for objects.
OBJECTS = _words("""
    person bicycle car motorcycle airplane bus train truck boat light hydrant sign meter bench bird cat dog
    horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase frisbee skis snowboard
    ball kite bat glove skateboard surfboard racket bottle glass cup fork knife spoon bowl banana apple
    orange sandwich broccoli carrot pizza donut cake chair couch plant bed table toilet tv laptop mouse
    remote keyboard phone microwave oven toaster sink refrigerator book clock vase scissors drier toothbrush
    human people man men woman women guy lady girl boy kid child baby player bike cycle motorbike plane van
    bag purse luggage ski board racquet mug plate pot sofa seat desk computer monitor screen television mobile
    fridge stove teddy doughnut hotdog bread flower tree building wall window door fence pole shirt hat cap
    jacket box lamp mirror shelf counter cabinet basket pillow towel paper
""")
# COCO's super-categories, and other words for groups of objects.
SUPER_CATEGORIES = _words("""
    vehicle animal accessory sports kitchen food furniture electronic electronics appliance indoor outdoor
    utensil cutlery silverware fruit vegetable edible eatable clothing clothes device equipment container
    alive living toy drink
""")
