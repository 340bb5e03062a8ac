"""The ways in: an Env, a VectorEnv or a compiled Simulator, each over the same compiled loops."""
