fails: none
