"""Find the pictures of a user's export that show the same thing, so that they can be kept in one split.

A test picture that is nearly a training picture would make the test too easy. There are two cases:

- Several pictures come from one original *photo*. They are identical files, augmented copies made by the
  annotation tool Roboflow, or *tiles* cut from it. `find_copies` recognises these by their bytes and names.
- Several photos are frames of one video. `find_videos` recognises these by their records, names and boxes.

An *export* is a folder in COCO's format, and a *scene* is one of its pictures with its objects. Both
functions refer to scenes by their index in the export.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from guesswhat.data.images.decoding import Size
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Box, Object, Picture, Scene
from guesswhat.data.sources.coco_scenes import ExportedScenes

_PATH_SEPARATOR = re.compile(r"[/\\]")
_SUFFIX = re.compile(r"[._](jpe?g|png|webp|avif|tiff?|gif|bmp)$", re.IGNORECASE)

# The names of copies and tiles. In each, the first group is the name of the photo.
_ROBOFLOW_COPY = re.compile(r"([^/\\]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")  # PHOTO_jpg.rf.HASH.jpg
_TILE_WITH_CORNERS = re.compile(r"(.+)_(\d+)_(\d+)_(\d+)_(\d+)")  # PHOTO_X1_Y1_X2_Y2, from the tool SAHI
_OTHER_TILE = re.compile(
    r"(.+?)(?:__[\d.]+__\d+___\d+"  # the dataset DOTA's PHOTO__SCALE__X___Y
    r"|[-_](?:tile|patch|slice|crop)[-_]?\d+[-_]\d+"  # PHOTO_tile_0_1
    r"|(?<=\d)[-_](?:tile|patch|slice|crop)[-_]?\d+"  # PHOTO12_tile_7, but not floor_tile_7
    r"|(?:[-_](?:tile|patch|slice|crop))?"  # PHOTO_x0_y512, PHOTO_r0_c1, PHOTO_tile_row0_col1
    r"[-_](?:x\d+[-_]?y|r\d+[-_]?c|row[-_]?\d+[-_]col[-_]?)\d+)",
    re.IGNORECASE,
)
_SMALLEST_TILE = 32  # pixels. Numbers in a name that describe a smaller tile are not taken for corners
_SHAPE_TOLERANCE = 0.01  # the share by which a tile's aspect ratio may differ from that in its name

# The names of frames. The three groups are the text before the frame's number, the number, and the rest.
_FRAME_NUMBER = re.compile(r"(.*frame[-_ ]?)(\d{1,18})(.*)", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(|.*\D)(\d{1,18})(\D*)")
_VIDEO_WORD = re.compile(r"(?<![a-z])(frames?|videos?|vid|clip|mp4|avi|mov|mkv|webm)(?![a-z])", re.IGNORECASE)
# The annotation tool Label Studio puts a different random prefix before each file's name.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
# The frames of one video may be spread over the folders of several splits.
_SPLIT_FOLDER = re.compile(r"train|val|valid|test", re.IGNORECASE)
# A video that is found by its content needs this many frames, since two pictures can look alike by chance.
_SHORTEST_STRETCH = 3
_SAME_PLACE = 0.5  # two boxes count as being in the same place if their intersection over union is above this


def find_copies(exported: ExportedScenes) -> list[int]:
    """Return each scene's photo, which is given as the index of the first scene that shows that photo.

    A *mark* is a value that identifies a photo, such as a file's hash, and a scene may have several. Scenes
    that share a mark show the same photo, and so do scenes that are linked through others. The groups are
    found by union-find: each scene's `parent` is an earlier scene of its group, or itself if it is the first.
    """
    parent = list(range(len(exported.scenes)))

    def first_of_group(index: int) -> int:
        while parent[index] != index:
            index = parent[index]
        return index

    first_with_mark: dict[tuple[str, ...], int] = {}
    for index, mark in _marks(exported):
        other = first_with_mark.setdefault(mark, index)
        earlier, later = sorted((first_of_group(other), first_of_group(index)))
        parent[later] = earlier
    return [first_of_group(index) for index in range(len(parent))]


def find_videos(exported: ExportedScenes) -> list[list[int]]:
    """Return each video as the indices of its scenes, in the order of time.

    Pictures are a video if their records have the same `video_id`. Other pictures are grouped into *series*:
    pictures of one size whose names differ only in a number. A series is a video if its names have a word
    such as `frame`. Otherwise `_videos_by_content` decides by whether the objects stay in place.
    """
    # The videos that the records declare: video -> [(frame number, scene index), ...].
    declared = defaultdict(list)
    # (name pattern, picture size) -> (frame number, folder) -> the scenes that show that frame.
    # A frame has several scenes if it has copies or tiles.
    series: dict[tuple[str, Size], dict[tuple[int, str], list[int]]] = defaultdict(dict)
    for index, (picture, _) in enumerate(exported.scenes):
        name = _numbered_name(picture)
        frame = exported.frames[index]
        if frame:
            number_in_name = name.number if name else 0
            number = number_in_name if frame.number is None else frame.number
            declared[frame.video].append((number, index))
        elif name:
            scenes_by_frame = series[name.pattern, picture.size]
            scenes_by_frame.setdefault((name.number, name.folder), []).append(index)

    videos = [[index for _, index in sorted(frames)] for frames in declared.values()]
    for (pattern, _), scenes_by_frame in series.items():
        frames_in_order = [indices for _, indices in sorted(scenes_by_frame.items())]
        videos += _videos_in_series(pattern, frames_in_order, exported.scenes)
    return [video for video in videos if len(video) > 1]


def photo_of_tile(picture: Picture) -> str | None:
    """Return the name of the photo that this picture was cut from, or None if it is not named like a tile."""
    stem = _stem(picture)
    corners = _TILE_WITH_CORNERS.fullmatch(stem)
    if corners:
        x1, y1, x2, y2 = (int(number) for number in corners.groups()[1:])
        # Four numbers may also be a date. They count as corners only if they give the picture's aspect ratio.
        # The sizes themselves are not compared, because tiles may have been scaled.
        if min(x2 - x1, y2 - y1) >= _SMALLEST_TILE:
            aspect_ratio_in_name = (x2 - x1) / (y2 - y1)
            ratio_of_shapes = aspect_ratio_in_name * picture.height / picture.width  # 1 if they agree
            if abs(ratio_of_shapes - 1) < _SHAPE_TOLERANCE:
                return corners[1]
    tile = _OTHER_TILE.fullmatch(stem)
    return tile[1] if tile else None


def _stem(picture: Picture) -> str:
    """Return the picture's name without its folder, its suffix, and what Roboflow adds to a copy."""
    roboflow_copy = _ROBOFLOW_COPY.search(picture.file_name)
    name = roboflow_copy[1] if roboflow_copy else _PATH_SEPARATOR.split(picture.file_name)[-1]
    return _SUFFIX.sub("", name)


def _marks(exported: ExportedScenes) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each scene's index with each of its *marks*: values that only pictures of one photo share.

    A mark's first item says what kind it is, so that marks of different kinds are never equal.
    """
    folder = PictureFolder(exported.export.folder)
    file_sizes = {file: folder.bytes_of(file) for file in exported.files if file}
    files_of_size = Counter(file_sizes.values())
    tile_of = [photo_of_tile(scene.picture) for scene in exported.scenes]
    tiled_photos = set(tile_of)

    for index, (picture, _) in enumerate(exported.scenes):
        file = exported.files[index]
        if file:
            yield index, ("file", file)
        else:
            # The file is missing, so its name must do. Another split may use that name for another picture.
            yield index, ("name", exported.splits[index], picture.file_name)

        if file and files_of_size[file_sizes[file]] > 1:  # a file whose size is unique need not be hashed
            digest = folder.sha256(file)
            if digest:
                yield index, ("bytes", digest)

        roboflow_copy = _ROBOFLOW_COPY.search(picture.file_name)
        if roboflow_copy:
            yield index, ("source", roboflow_copy[1])

        # A tile is marked with its photo's name. So is the uncut photo, if the export holds that too.
        photo = tile_of[index] or _stem(picture)
        if photo in tiled_photos:
            yield index, ("tiles", photo)


class _NumberedName(NamedTuple):
    pattern: str  # the path with `#` for the number, and without folders that are named after splits
    number: int
    folder: str  # the path's folders, including those that are named after splits


def _numbered_name(picture: Picture) -> _NumberedName | None:
    """Split a picture's name at the number that may count frames. Return None if it has no number."""
    stem = _UPLOAD_PREFIX.sub("", photo_of_tile(picture) or _stem(picture))
    match = _FRAME_NUMBER.fullmatch(stem) or _LAST_NUMBER.fullmatch(stem)
    if not match:
        return None
    before, number, after = match.groups()
    folders = _PATH_SEPARATOR.split(picture.file_name)[:-1]
    without_splits = "/".join(name for name in folders if not _SPLIT_FOLDER.fullmatch(name))
    return _NumberedName(f"{without_splits}/{before}#{after}", int(number), "/".join(folders))


def _videos_in_series(pattern: str, frames: list[list[int]], scenes: list[Scene]) -> list[list[int]]:
    """Return the scene indices of each video in a series. `frames` has the scene indices of each frame."""
    if _VIDEO_WORD.search(pattern):
        videos = [frames] if len(frames) > 1 else []
    else:
        videos = _videos_by_content(frames, scenes)
    return [[index for frame in video for index in frame] for video in videos]


def _videos_by_content(frames: list[list[int]], scenes: list[Scene]) -> list[list[list[int]]]:
    """Return the videos in a series, each as a list of frames, judging by the objects' boxes.

    The series is cut into *stretches*, in which each frame looks like the one before. Each stretch that is
    long enough, such as a camera's burst, is a video. If there are few cuts, the whole series is one video.
    """
    stretches = [[frames[0]]]
    for previous, frame in pairwise(frames):
        if _look_alike(scenes[previous[0]], scenes[frame[0]]):
            stretches[-1].append(frame)
        else:
            stretches.append([frame])
    most_neighbours_look_alike = 2 * len(stretches) <= len(frames)
    if most_neighbours_look_alike:
        stretches = [frames]
    return [stretch for stretch in stretches if len(stretch) >= _SHORTEST_STRETCH]


def _look_alike(first: Scene, second: Scene) -> bool:
    """Return whether most objects stand in nearly the same place in both scenes."""
    staying = [obj for obj in first.objects if _is_also_in(second, obj)]
    return 2 * len(staying) > max(len(first.objects), len(second.objects))


def _is_also_in(scene: Scene, obj: Object) -> bool:
    """Return whether the scene has an object of the same category in nearly the same place."""
    return any(
        other.category == obj.category and _intersection_over_union(obj.bbox, other.bbox) > _SAME_PLACE
        for other in scene.objects
    )


def _intersection_over_union(first: Box, second: Box) -> float:
    """Return the share of the two boxes' joint area that both cover."""
    x1, y1, width1, height1 = first
    x2, y2, width2, height2 = second
    shared_width = max(0, min(x1 + width1, x2 + width2) - max(x1, x2))
    shared_height = max(0, min(y1 + height1, y2 + height2) - max(y1, y2))
    shared = shared_width * shared_height
    return shared / (width1 * height1 + width2 * height2 - shared) if shared else 0.0
