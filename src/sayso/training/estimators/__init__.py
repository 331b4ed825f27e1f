"""The recipe sections and estimators of the systems that draw on the background."""
