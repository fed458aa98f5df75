"""What each job is made from, and the key that follows from that. Nothing here runs a job.

Read job.py, recipes.py and origins.py, in that order. These words have one meaning each:

    origin        the record of all that a result was made from
    key           the hash of that record
    digest        the hash of a result's own files
    fingerprint   a hash of files that DVC does not track, such as the user's data
"""
