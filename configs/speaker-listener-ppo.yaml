# Two policies on MPE's simple_speaker_listener: one knows the goal, and the other can move.
env: {id: "mpe2.simple_speaker_listener_v4:parallel_env", critic_keys: [state]}
players:
  policies: {speaker: speaker_*, listener: listener_*}
agent: {name: ppo, discount: 0.9}
network: {core: none}
stop: {env_steps: 300_000}
