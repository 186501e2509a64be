"""Storing and forgetting. Each can be repeated, by any replica, after a crash at any point.

No clock orders them. Each request carries a stamp, each block keeps the stamp that wrote it, and every write to the
vector store leaves a block with a higher stamp alone. So a write that arrives late cannot undo a later one.

Nor can it undo a forgetting, because text is only ever written over a block that is there. A new document starts as a
draft without text, which a forgetting deletes like any other block.

That one write of its block is the moment at which a document changes. Its new media is stored before, and its old media
and facts are removed afterwards.
"""
