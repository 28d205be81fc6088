"""Labels and boxes for pictures that have none: from open-vocabulary models, or from another tool's output."""
