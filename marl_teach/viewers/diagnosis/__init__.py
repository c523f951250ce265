"""`mt.diagnose`: the doctor's report."""
