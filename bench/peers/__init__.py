"""Wakeful beside other agents and agent libraries."""
