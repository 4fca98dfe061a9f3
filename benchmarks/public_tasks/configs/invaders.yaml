# The config of breakout, with fewer steps.
behaviors:
  Task:
    trainer_type: ppo
    hyperparameters: {batch_size: 256, buffer_size: 2048, learning_rate: 1.0e-3, beta: 0.01, num_epoch: 3}
    network_settings: {hidden_units: 128, num_layers: 1, vis_encode_type: match3}
    time_horizon: 128
    max_steps: 30000
    summary_freq: 20000
