"""One series per beat, with features relative to the patient's normal beat and rhythm."""
