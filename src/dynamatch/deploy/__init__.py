"""From a learned agent to a controller that people can read and flash."""
