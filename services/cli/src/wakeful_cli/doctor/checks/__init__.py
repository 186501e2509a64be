"""The checks that `wakeful doctor` runs, with one module for each thing that it examines."""
