"""Judges rehearsals: whether two versions agree, and what a change gains for the whole job."""
