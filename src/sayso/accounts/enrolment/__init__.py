"""Making a voiceprint for a person: take by take, from a list of files, or through a shared link."""
