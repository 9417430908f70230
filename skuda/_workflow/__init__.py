"""`adapt`, `suggest_rows` and `report`, on fitted estimators, pipelines and searches."""
