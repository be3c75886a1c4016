"""Cell-type classification, after Yamashiro et al. (2021)."""
