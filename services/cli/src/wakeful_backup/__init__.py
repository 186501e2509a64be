"""Saves all of Wakeful's data in one archive and restores it, whatever the back ends."""
