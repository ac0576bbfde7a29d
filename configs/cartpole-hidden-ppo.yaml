# Recurrent PPO on CartPole with its velocities hidden.
base: cartpole-hidden-impala
agent: {name: ppo}
