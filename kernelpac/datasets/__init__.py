"""From a path, a DataFrame or an array to a `Dataset`: items, labels, groups, parts and copies."""
