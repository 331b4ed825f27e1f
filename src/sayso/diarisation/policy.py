"""Every hand-set number of diarisation. Those of the turn model are fitted: see `frontend.turns`."""

import math

# The two ends of a call commonly differ by up to USUAL_DB, and even a poor line takes ECHO_DB off an echo. A voice that
# is further under the loudest than midway between the two is left out as echo or crosstalk.
USUAL_DB, ECHO_DB = 6.0, 15.0
FAINT_DB = (USUAL_DB + ECHO_DB) / 2

# Speech this far under the loudest is left out whoever it sounds like, which spares comparing it.
INAUDIBLE_DB = 20.0

# The seconds of speech that make a voice. Less cannot be told from a cough or a word said oddly.
LEAST_VOICE = 1.0

# Log odds. Where a mistake would be costly, as in turning a caller away, a thing is believed only at 20 to 1. A take
# can be given again, and a second voice in it lasts, so it is refused at 3 to 1.
SURE, LIKELY = math.log(20), math.log(3)

# The turn model hears the line as well as the voice, so it takes a change of phone for a change of speaker. A pulled
# network has met many lines, so its odds in favour of one voice count this many times, and can always outweigh it.
NETWORK_WEIGHT = 2

# The embedded systems hear much the same as the turn model, so their odds in favour of one voice count for this much.
EMBEDDED_WEIGHT = 0.5

# The percentage of one person's recordings in which the turn model may raise a doubt that the model has to settle, at
# about twice the cost. Enrolment is rarer than a trial, and a mistake in it lasts.
DOUBTED_TRIALS = 5
DOUBTED_TAKES = 20

# A take with fewer seconds of speech is a phrase or a sentence, not a conversation, and is looked at as a trial is.
CONVERSATION = 6.0

# The most voices that are told apart in a recording.
MOST_VOICES = 4

# The seconds of a voice by which it is compared with others, and those that a trial tries first.
COMPARED, OPENING = 10.0, 2.5

# A voice is taken for staff at the default false-accept rate, spread over all the staff. A caller who is alone would
# be turned away for it every time, so there the rate is this many times stricter.
ALONE = 10

# Log odds. Of two voices on one call, one is taken for staff if it is LIKELY a staff voice, which guards
# against an agent who is not registered, and if its odds are eight times the other voice's.
STAFF_OVER_CALLER = math.log(8)

# A voice that is in the recordings of so many people is an agent's. Two may share a household.
AGENTS_PEOPLE = 3

# In a call, so many seconds of a louder voice replace a faint one.
LOUDER = 2.0

# An accept outlasts so many seconds of speech that is not recognised, cannot be judged, or is too loud for an echo.
MOST_DOUBTED = 5.0

# It outlasts so many seconds of echo or staff speech, which is as long as a hold may be.
MOST_ABSENT = 30.0

# The pieces of a call that are skipped for each one that is examined, while there is no doubt. A piece has under 2 s of
# speech, so this is the most that still finds a take-over within 10 s.
SKIPPED = 3
