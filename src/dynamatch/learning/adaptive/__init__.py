"""The compiled core of the default learner: values on a partition that splits itself."""
