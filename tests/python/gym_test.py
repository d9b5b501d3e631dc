import pickle
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import mltrade
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from markets import FREE, panel, walk
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as check_for_baselines3


@pytest.mark.filterwarnings("error:.*WARN")
@pytest.mark.parametrize(
    "keywords",
    [{"bars": walk(), "options": {"env.router": False}}, {"bars": panel(), "symbols": "all"}],
)
def test_the_market_passes_both_checkers(keywords):
    env = mltrade.gym.MarketEnv(**keywords)
    check_env(env, skip_render_check=True)
    check_for_baselines3(env)
    assert env.observation_names[42] == "exposure"
    with pytest.raises(mltrade.ConfigurationError, match="outside"):
        env.step(5 + env.action_space.sample())


def test_the_rewards_of_an_episode_add_up_to_the_return_of_the_training_span():
    bars = walk(1000)
    options = {**FREE, "reward.scale": 1, "env.episode_bars": 10_000}
    env = mltrade.gym.MarketEnv(bars, options=options)
    env.reset(seed=0)
    rewards, is_over = [], False
    while not is_over:
        _, reward, _, is_over, _ = env.step(4)
        rewards.append(reward)
    last = 64 + len(rewards)
    assert last < 700
    expected = np.log(bars["close"].iloc[last] / bars["open"].iloc[65])
    assert sum(rewards) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tensors_are_the_environments_own_memory_and_hold_what_the_arrays_do(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    common = {"bars": walk(), "num_envs": 37, "options": {"env.episode_bars": 5}}
    arrays = mltrade.gym.MarketVectorEnv(**common)
    tensors = mltrade.gym.MarketVectorEnv(**common, device=device)
    first = arrays.reset(seed=1)[0]
    kept, address = first.copy(), tensors.reset(seed=1)[0].data_ptr()
    for step in range(1, 12):
        actions = arrays.action_space.sample()
        *expected, info = arrays.step(actions)
        *found, other = tensors.step(torch.as_tensor(actions, device=device))
        assert (found[0].data_ptr(), found[0].device.type) == (address, device)
        for one, tensor in zip(expected, found, strict=True):
            np.testing.assert_allclose(tensor.cpu(), one, atol=1e-3)
        if step % 5 == 0:
            assert info["_final_obs"].all()
            np.testing.assert_allclose(other["final_obs"].cpu(), info["final_obs"], atol=1e-3)
    np.testing.assert_array_equal(first, kept)
    assert (arrays.reset(seed=2)[0] != first).any()


def test_the_ppo_of_stable_baselines3_finds_a_signal_and_gets_a_verdict():
    options = {"synthetic": {"signal": 0.1, "bars": 20_000}}
    env = mltrade.gym.MarketVecEnv(num_envs=64, options=options)
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=512, gamma=0.5, seed=0, device="cpu")
    model.learn(30_000)
    run = env.backtest(lambda seen: model.predict(seen, deterministic=True))
    assert run.summary["test"]["bars"] == 3000
    assert run.summary["oracle_share"] > 0.5


class Echo(gymnasium.Env):
    """Pays for naming what it shows. Its episodes end both ways."""

    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(3, start=-1)
    fails_after = np.inf

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown, self.steps = self.np_random.integers(3), 0
        return self.shown, {}

    def step(self, action):
        assert self.steps < 10, "it was stepped past its end"
        self.fails_after -= 1
        if self.fails_after < 0:
            raise KeyError("the user's own")
        reward = float(action + 1 == self.shown)
        self.shown, self.steps = self.np_random.integers(3), self.steps + 1
        is_over = self.steps == 10
        return self.shown, reward, is_over and self.shown == 0, is_over and self.shown > 0, {}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("model", ["dqn", "ppo"])
def test_our_learners_solve_a_users_vector_environment(model, mode):
    env = gymnasium.vector.SyncVectorEnv(8 * [Echo], autoreset_mode=mode)
    options = {"validation.count": 2, f"{model}.gamma": 0.5}
    run = mltrade.train(env=env, model=model, steps=6000, options=options)
    assert run.summary["environments"] == 8
    assert run.summary["test"]["mean_return"] == 10
    assert list(run.act(np.eye(3))) == [0, 1, 2]
    assert run.evaluate(env=Echo).summary["test"] == run.summary["test"]


def test_a_custom_reward_needs_only_a_wrapper():
    class AgainstTrading(gymnasium.vector.VectorWrapper):
        def step(self, actions):
            seen, reward, *rest = self.env.step(actions)
            return seen, reward - 3 * (actions != 3), *rest

    market = mltrade.gym.MarketVectorEnv(walk(), 64, options={"env.episode_bars": 16})
    run = mltrade.train(env=AgainstTrading(market), model="ppo", steps=40_000)
    assert set(market.backtest(run.act).equity["exposure"]) == {0.5}


def test_an_environment_that_fails_or_does_not_fit_is_named():
    class Failing(Echo):
        fails_after = 200

    with pytest.raises(KeyError, match="the user's own"):
        mltrade.train(env=Failing(), steps=50_000)
    with pytest.raises(mltrade.ConfigurationError, match="must be Discrete"):
        mltrade.train(env="Pendulum-v1")


def test_the_next_step_can_reset_so_that_gymnasiums_wrappers_take_it():
    options = {"env.episode_bars": 3}
    env = mltrade.gym.MarketVectorEnv(walk(), 4, options=options, autoreset_mode="NextStep")
    gymnasium.wrappers.vector.NormalizeObservation(env).reset(seed=0)
    steps = [env.step(np.full(4, 4)) for _ in range(4)]
    assert [step[3].all() for step in steps] == [False, False, True, False]
    assert (steps[2][0][:, 42] > 0.9).all()
    assert not steps[3][0][:, 42].any() and not steps[3][1].any()


def test_a_pickled_environment_repeats_the_original_once_it_is_reset():
    env = mltrade.gym.MarketEnv(walk(), options={"costs.spread_bps": 30})
    copy = pickle.loads(pickle.dumps(env))
    with pytest.raises(mltrade.ConfigurationError, match="call reset"):
        copy.step(0)
    for own in (env, copy):
        own.reset(seed=3)
    assert copy.step(4)[1] == env.step(4)[1]


@pytest.mark.parametrize(
    "ending",
    [
        "os.killpg(0, signal.SIGINT); time.sleep(60)",
        "pass",  # The interpreter exits, and the run is in a daemon thread.
    ],
)
def test_a_run_on_worker_processes_saves_its_state_however_it_is_ended(ending):
    train = "mltrade.train(env=env, model='ppo', steps=10**8, out='a')"
    wait = "while not glob.glob('a/events*'): time.sleep(0.05)"
    beside, main = (train, "end()") if ending == "pass" else ("end()", train)
    script = f"""
import glob, os, signal, threading, time, gymnasium, mltrade
env = gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="async")
def end():
    {wait}
    time.sleep(1); {ending}
threading.Thread(target=lambda: {beside}, daemon=True).start()
{main}
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, start_new_session=True, check=False
    )
    assert list(Path("a/checkpoints").glob("state-*")), done.stderr
    assert done.returncode == (0 if ending == "pass" else -signal.SIGINT)
