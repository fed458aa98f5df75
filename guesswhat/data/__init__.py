"""Games, pictures, and where they come from.

Raw files become plain records, then Parquet files, and then tensors. In that order:

    sources/        gets the raw files and prepares games from them. A new data source goes here
    synthetic/      generates the demo's pictures, and writes dialogues by rule for pictures that have none
    records.py      one game as plain Python values
    table.py        the prepared games in Parquet
    tensors.py      the prepared games as padded tensors, for training and scoring

Text:

    wording.py      splits a question into words, and chooses how questions name each category
    vocabulary.py   numbers the words and the categories
    typed_text.py   finds the question or the answer in what a person or a chat model typed

Pictures:

    images/         finds and decodes pictures, and runs the pretrained networks on them
    features.py     the stored features of whole pictures and of objects' crops
    detections.py   the stored output of the object detector
    ordinals.py     an object's rank among those of its category, as in "the second from the left"

published.py holds the published figures that results are compared with.
"""
