# For `scores.py --suite exploration`. scores.yaml explains the keys. bsuite's rows are scored on
# their 10,000 episodes of training, by its own rules.
seeds: [2, 3, 4]
tasks:
  lock:
    title: Lock
    env.id: problems.py:Lock
    goal: 0.95
    steps: {meme: 200_000}
  mountain-car:
    title: MountainCar
    env.id: MountainCar-v0
    goal: -110
    steps: {meme: 300_000}
  door-key:
    title: DoorKey-8x8
    env.id: MiniGrid-DoorKey-8x8-v0
    env.observation_keys: [image]
    goal: 0.9
    steps: {meme: 300_000}
  door-key-noise:
    title: the same, with a plane of noise
    env.id: MiniGrid-DoorKey-8x8-v0
    env.wrappers: ["problems.py:NoisePlane"]
    goal: 0.9
    steps: {meme: 600_000}
  multi-room:
    title: MultiRoom-N4-S5
    env.id: MiniGrid-MultiRoom-N4-S5-v1
    env.observation_keys: [image]
    goal: 0.6
    steps: {meme: 600_000}
  key-corridor:
    title: KeyCorridorS3R2
    env.id: MiniGrid-KeyCorridorS3R2-v0
    env.observation_keys: [image]
    goal: 0.8
    steps: {meme: 1_000_000}
  deep-sea-10:
    title: deep_sea 10
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: deep_sea, size: 10}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.1
    steps: {meme: 100_000}
  deep-sea-20:
    title: deep_sea 20
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: deep_sea, size: 20}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.1
    steps: {meme: 200_000}
  deep-sea-30:
    title: deep_sea 30
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: deep_sea, size: 30}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.1
    steps: {meme: 300_000}
  deep-sea-40:
    title: deep_sea 40
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: deep_sea, size: 40}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.1
    steps: {meme: 400_000}
  memory-len-10:
    title: memory_len 10
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: memory_len, size: 10}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.625
    steps: {meme: 110_000}
  memory-len-30:
    title: memory_len 30
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: memory_len, size: 30}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.625
    steps: {meme: 310_000}
  memory-len-50:
    title: memory_len 50
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: memory_len, size: 50}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.625
    steps: {meme: 510_000}
  umbrella-length-10:
    title: umbrella_length 10
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: umbrella_length, size: 10}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.75
    steps: {meme: 100_000}
  umbrella-length-30:
    title: umbrella_length 30
    env.id: bsuite_tasks.py:BSuite
    env.kwargs: {name: umbrella_length, size: 30}
    log.every_seconds: 0.5
    measure: bsuite
    goal: 0.75
    steps: {meme: 300_000}
  # Their goals are 90% of R2D2's score.
  cartpole:
    title: CartPole
    env.id: CartPole-v1
    goal: 450
    steps: {meme: 200_000}
  lunar-lander:
    title: LunarLander
    env.id: LunarLander-v3
    goal: 242
    steps: {meme: 1_000_000}
  breakout:
    title: MinAtar Breakout
    env.id: MinAtar/Breakout-v1
    goal: 21.6
    steps: {meme: 1_000_000}
