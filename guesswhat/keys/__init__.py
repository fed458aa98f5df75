"""What each job is made from, and the key that follows from that. Nothing here runs a job.

Read job.py, recipes.py and origins.py, in that order.
"""
