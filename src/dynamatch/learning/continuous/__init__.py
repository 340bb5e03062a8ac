"""The learner for continuous actions: a soft actor-critic that also learns from rollouts of a model."""
