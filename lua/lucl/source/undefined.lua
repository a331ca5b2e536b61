-- `cl.undefined`: the value of a parameter or a define that the compiler is not given. It is a string that no macro
-- would be set to, so that points stay plain data in every table and file.
return "(undefined)"
