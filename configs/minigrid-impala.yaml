# IMPALA on a MiniGrid task, from its whole Dict observation: image, direction and mission.
env: {id: MiniGrid-GoToDoor-5x5-v0}
agent: {name: impala}
stop: {env_steps: 200_000}
