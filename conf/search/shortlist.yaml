_target_: pipeline.search.ShortlistSearch
