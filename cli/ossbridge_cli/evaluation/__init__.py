"""An evaluation's results, for a terminal and as a page. Both are made from `Evaluation.to_dict`."""
