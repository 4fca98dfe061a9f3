default_settings: null
behaviors:
  TicTacToe:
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
      num_layers: 2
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
    self_play:
      save_steps: 64
      team_change: 150
      swap_steps: 20
      window: 3
      play_against_latest_model_ratio: 0.5
      initial_elo: 1200.0
    behavioral_cloning: null
env_settings:
  env_path: builtin:tictactoe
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
environment_parameters:
  level:
    curriculum:
    - name: ''
      value:
        sampler_type: constant
        sampler_parameters:
          seed: -1
          value: 1.0
      completion_criteria:
        behavior: TicTacToe
        measure: progress
        min_lesson_length: 0
        signal_smoothing: true
        threshold: 0.3
        require_reset: false
    - name: ''
      value:
        sampler_type: constant
        sampler_parameters:
          seed: -1
          value: 2.0
      completion_criteria: null
checkpoint_settings:
  run_id: self_play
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
