default_settings: null
behaviors:
  Balance:
    trainer_type: ppo
    hyperparameters:
      batch_size: 32
      buffer_size: 64
      learning_rate: 0.003
      beta: 0.005
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
      shared_critic: false
      learning_rate_schedule: linear
      beta_schedule: null
      epsilon_schedule: null
    network_settings:
      normalize: true
      hidden_units: 16
      num_layers: 0
      vis_encode_type: simple
      memory: null
      goal_conditioning_type: hyper
      deterministic: false
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
        network_settings: null
        encoding_size: null
      curiosity: null
      rnd: null
      gail: null
    init_path: null
    keep_checkpoints: 1
    checkpoint_interval: 500000
    even_checkpoints: false
    max_steps: 256
    time_horizon: null
    summary_freq: 128
    threaded: false
    framework: null
    self_play: null
    behavioral_cloning: null
env_settings:
  env_path: builtin:balance
  env_args: null
  base_port: 5005
  num_envs: 1
  num_areas: 1
  timeout_wait: null
  seed: 1
  max_lifetime_restarts: 10
  restarts_rate_limit_n: 1
  restarts_rate_limit_period_s: 60
engine_settings:
  width: 84
  height: 84
  quality_level: 5
  time_scale: 20.0
  target_frame_rate: -1
  capture_frame_rate: 60
  no_graphics: false
  no_graphics_monitor: false
environment_parameters: {}
checkpoint_settings:
  run_id: no_layers
  initialize_from: null
  load_model: false
  resume: false
  force: false
  train_model: false
  inference: false
  results_dir: results
torch_settings:
  device: null
debug: false
