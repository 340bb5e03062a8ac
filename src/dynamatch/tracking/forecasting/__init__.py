"""The tracker's forward model: several kinds of predictor, blended by how well each has done lately.

Time is counted in frames throughout. Each part keeps its state in one NumPy record, which compiled code
passes as a single pointer. Nothing here depends on the unit of length.
"""
