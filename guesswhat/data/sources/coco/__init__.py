"""COCO-format exports, as annotation tools write them."""
