"""The words that tell a question's type. These lists are model-labelled: a language model wrote them.

The categories and super-categories of the data are added to them.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A broad region of the picture, and what picks out a place within one.
REGIONS = _words(
    "left right top bottom upper lower front back foreground background middle center centre half side"
)
PLACES = _words("""
    edge corner far very extreme end leftmost rightmost topmost closest nearest farthest furthest high low
    first second third fourth fifth last 1st 2nd 3rd 4th 5th next beside between behind above below under
    touching
""")

# A question with words of several kinds has the first of them.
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
    "location": REGIONS
    | PLACES
    | _words("on in at near close closer inside outside up down over row towards toward around against"),
}

# COCO's categories, by their last word, and what players also call them.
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
SUPER_CATEGORIES = _words("""
    vehicle animal accessory sports kitchen food furniture electronic electronics appliance indoor outdoor
    utensil cutlery silverware fruit vegetable edible eatable clothing clothes device equipment container
    alive living toy drink
""")
