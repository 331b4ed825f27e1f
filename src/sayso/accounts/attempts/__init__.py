"""The one path that every login, call and search takes.

`judging` does the slow work, with no lock held. `path.settle` then decides in one transaction what the result is worth:
whether the person still stands as they did, whether the sound is still fresh, what it counts for, and what is recorded.
"""
