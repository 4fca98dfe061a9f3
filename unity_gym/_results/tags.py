"""The TensorBoard tags that a run writes and that are also read again."""

RETURN_TAG = "Environment/Cumulative Reward"
GROUP_RETURN_TAG = "Environment/Group Cumulative Reward"
ELO_TAG = "Self-play/ELO"
TRAINING_TAG = "Is Training"
LESSON_PREFIX = "Environment/Lesson Number/"  # the parameter's name follows
