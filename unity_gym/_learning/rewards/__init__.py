"""What a model learns from beside the game's reward: curiosity, RND, GAIL and cloning."""
