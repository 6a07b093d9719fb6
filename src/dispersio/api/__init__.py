"""What users call. These objects check arguments, name things and delegate."""
