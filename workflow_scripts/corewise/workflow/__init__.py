"""Joins the pure parts to Snakemake and to the disk."""
