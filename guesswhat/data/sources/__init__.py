"""Get the raw files of a data source, and prepare games from them.

`data.source` in params.yaml names the source. `guesswhat` has recorded games, like those that people played
for the GuessWhat?! dataset. `coco` and `demo` have only pictures with boxes, so the rules in
synthetic/scripted.py write their games. Things happen in this order:

1. The stage `download` calls `acquire` (acquire.py). It generates, downloads or finds the raw files, checks
   them, and returns a `Source` (source.py), which records where they are.
2. The stage `prepare` calls `prepare` (prepare.py). It reads the raw files into `Game` records, counts them
   (census.py), and writes the three splits, the vocabulary and a summary.
3. Later stages read only those prepared files, and the pictures in the `Source`'s folder.

The easiest way to use new data is to convert it to COCO's format or to the GuessWhat?! format, which needs no
change here. To add a source all the same, follow what `git grep '"coco"'` finds:

1. Write a module here that reads its files. Recorded games become the `Game`s of data/records.py. Pictures
   with boxes become an `ExportedScenes` (coco_scenes.py), from which `prepare` writes the splits' games.
   Keep only the pictures with 3 to 20 objects, as coco_scenes.py does.
2. Add a branch to `acquire` that returns its `Source`, and one to `prepare` that yields its games by split.
   For pictures with boxes, let `_scripted_games` in prepare.py call your reader instead of COCO's.
3. Allow its name in `DataSettings.source` (config/settings.py), and describe it in `SOURCES`
   (data/published.py). config/checks.py and config/conflicts.py say which settings suit each source, and
   `_values_to_write` in config/presets says when a preset (a named set of settings) clears `data.path`.
4. If it reads a user's own files, an edit to them must rerun the pipeline. Add a method to `Fingerprints`
   (fingerprints.py) that hashes them. Give `UsersFiles` (storage/keys/recipes.py) a field for your format,
   beside `is_export`, and pick your method by that field in `_hash_users_files` (jobs/attempt.py).
5. Teach `inspect_path` (inspection.py) to recognise the files, or `guesswhat inspect` takes them for COCO's.
   Describe the source in params.yaml and docs/data.md, and test it in tests/data/sources.

The other files:

    layouts.py, conversion.py   read and write the GuessWhat?! format
    coco_export.py              finds the annotation files of an *export*, a folder in COCO's format
    coco_annotations.py         reads the values and boxes in one annotation file
    coco_scenes.py              joins those into *scenes*, each a picture with its objects
    coco_duplicates.py          finds the scenes that are copies, tiles of one photo, or frames of one video
    coco_splits.py              divides the scenes into training, validation and test
    download.py                 downloads one file, with mirrors and retries
    refetch.py                  downloads again the files that were deleted
    limits.py                   refuses files that would fill the memory
    inspection.py               does the work of `guesswhat inspect`
"""
