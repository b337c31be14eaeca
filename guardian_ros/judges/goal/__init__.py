"""The goal judge: does an attempt end as the demonstrations of its task did?"""
