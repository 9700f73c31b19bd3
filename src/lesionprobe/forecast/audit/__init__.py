"""The Patient, Place, Prior audit."""
