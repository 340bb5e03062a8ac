"""The pan-tilt head: its limits, the commands on their way to it, and what is learned of how it obeys them.

Time is counted in frames throughout.
"""
