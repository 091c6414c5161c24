"""The engine for tasks whose response is a list of words.

A task module defines a `Lexicon` and a `WordListSpec`, and passes the spec to `task.create_task`.
"""
