"""Who speaks when, in a recording (`voices`) and through a call (`live`), and which speech is the caller's."""
