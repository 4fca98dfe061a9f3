# The config of recall.
behaviors:
  Task:
    trainer_type: ppo
    hyperparameters: {batch_size: 256, buffer_size: 2048, learning_rate: 2.0e-3, beta: 0.005, num_epoch: 3}
    network_settings: {hidden_units: 64, num_layers: 1, memory: {sequence_length: 64, memory_size: 128}}
    time_horizon: 64
    max_steps: 100000
    summary_freq: 20000
