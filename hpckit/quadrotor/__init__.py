"""The quadrotor landing task of Yuh et al., and simulated people who learn it."""
