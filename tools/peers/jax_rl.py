"""The workloads in JAX: environment, replay and updates in one jitted scan."""

import argparse
from typing import Any

import jax
import jax.numpy as jnp
import optax
import workload as w
from jax import Array, lax, random

Tree = Any  # arrays, nested in lists, tuples and dictionaries

COMPUTE = jnp.bfloat16 if jax.default_backend() == "gpu" else jnp.float32
OPTIMIZER = optax.flatten(
    optax.chain(optax.clip_by_global_norm(w.MAX_GRAD_NORM), optax.adam(w.LEARNING_RATE))
)
SUPPORT = jnp.linspace(-w.V_MAX, w.V_MAX, w.ATOMS)
STARTS = w.BARS - w.EPISODE - 2


def layer(key: Array, inputs: int, outputs: int, noisy: bool = False) -> Tree:
    bound = inputs**-0.5
    made = {"w": random.uniform(key, (inputs, outputs), "f4", -bound, bound)}
    made["b"] = jnp.zeros(outputs)
    if noisy:
        made["w_sigma"] = jnp.full((inputs, outputs), 0.5 * bound, "f4")
        made["b_sigma"] = jnp.full(outputs, 0.5 * bound, "f4")
    return made


def dense(p: Tree, x: Array, noise: Array | None = None) -> Array:
    weight, bias = p["w"], p["b"]
    if noise is not None:
        rows, columns = noise[: len(weight)], noise[-len(bias) :]
        weight, bias = (
            weight + p["w_sigma"] * rows[:, None] * columns,
            bias + p["b_sigma"] * columns,
        )
    return x.astype(COMPUTE) @ weight.astype(COMPUTE) + bias.astype(COMPUTE)


def trunk(params: Tree, state: Array) -> Array:
    return jax.nn.relu(dense(params[1], jax.nn.relu(dense(params[0], state))))


def descend(params: Any, moments: Any, grads: Any) -> Tree:
    updates, moments = OPTIMIZER.update(grads, moments)
    return optax.apply_updates(params, updates), moments


def pick(scores: Array, index: Array) -> Array:
    mask = jax.nn.one_hot(index, scores.shape[1])
    return (scores * mask.reshape(mask.shape + (1,) * (scores.ndim - 2))).sum(1)


def put(into: Array, new: Array, at: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(into, new, at, 0)


def step(market: Tree, env: Tree, action: Array, key: Array) -> Tree:
    (features, bars), (bar, book) = market, env
    draw = random.uniform(key, (2, len(bar)))
    book, reward = w.step_env(jnp, bars, bar, book, action, draw[0])
    reached, done = w.observe(jnp, features, bar + 1, book), book[:, 5] >= 1
    bar = jnp.where(done, (draw[1] * STARTS).astype("i4"), bar + 1)
    return (bar, jnp.where(done[:, None], 0.0, book)), reached, reward, done


def q_network(params: Tree, state: Array, key: Array) -> list[Array]:
    noise = random.normal(key, (5, w.TRUNK + 4 * w.STREAM))
    noise = jnp.sign(noise) * jnp.sqrt(jnp.abs(noise))
    streams = jnp.split(jax.nn.relu(dense(params[2], trunk(params, state), noise[0])), 4, 1)
    outputs = [dense(p, x, n) for p, x, n in zip(params[3:], streams, noise[1:])]
    value, *advantages = (x.astype("f4").reshape(len(state), -1, w.ATOMS) for x in outputs)
    return [jax.nn.log_softmax(value + a - a.mean(1, keepdims=True)) for a in advantages]


def greedy(params: Tree, state: Array, key: Array) -> list[Array]:
    return [(jnp.exp(p) * SUPPORT).sum(2).argmax(1) for p in q_network(params, state, key)]


def dqn(spec: w.Dqn, key: Array, env: Tree) -> Tree:
    shapes = [(w.STATE, w.TRUNK), (w.TRUNK, w.TRUNK), (w.TRUNK, 4 * w.STREAM)]
    shapes += [(w.STREAM, n * w.ATOMS) for n in (1, *w.BRANCHES)]
    params = [layer(random.fold_in(key, i), *s, noisy=i > 1) for i, s in enumerate(shapes)]
    replay = [jnp.zeros((w.REPLAY, w.STATE)) for _ in range(2)] + [jnp.zeros((w.REPLAY, 3), "i4")]
    replay += [jnp.zeros(w.REPLAY) for _ in range(2)]
    target = jax.tree.map(jnp.copy, params)
    learner = params, target, OPTIMIZER.init(params), jnp.zeros(w.REPLAY), jnp.ones(())

    def update(replay: Tree, learner: Tree, key: Array) -> Tree:
        states, reacheds, actions, rewards, dones = replay
        (params, target, moments, priority, top), keys = learner, random.split(key, 4)
        blocks = priority.reshape(1024, -1)
        sums = blocks.sum(1)
        ends = sums.cumsum()
        mass = (jnp.arange(spec.batch) + random.uniform(keys[0], (spec.batch,))) / spec.batch
        mass = mass * ends[-1] * 0.99999
        block = jnp.minimum((ends <= mass[:, None]).sum(1), 1023)
        rest = mass - (ends - sums)[block]
        rows = block * 1024 + jnp.minimum((blocks[block].cumsum(1) <= rest[:, None]).sum(1), 1023)
        weight = jnp.maximum(priority[rows], 1e-3) ** -w.PER_BETA
        total: Array
        discount: Array
        total, discount, last, alive = 0.0, 1.0, rows, jnp.ones(spec.batch)
        for k in range(w.N_STEP):
            at = (rows + k * spec.envs) % w.REPLAY
            total = total + alive * discount * rewards[at]
            discount = discount * jnp.where(alive > 0, w.GAMMA, 1.0)
            last, alive = jnp.where(alive > 0, at, last), alive * (1 - dones[at])
        moved = jnp.clip(total[:, None] + discount[:, None] * SUPPORT, -w.V_MAX, w.V_MAX)
        gaps = jnp.abs(moved[:, None] - SUPPORT[:, None]) * (w.ATOMS - 1) / (2 * w.V_MAX)
        reached = reacheds[last]
        picks = zip(q_network(target, reached, keys[1]), greedy(params, reached, keys[2]))
        chosen = jnp.stack([jnp.exp(pick(p, a)) for p, a in picks], 1)
        projected = (jnp.maximum(1 - gaps, 0)[:, None] * chosen[:, :, None]).sum(3)

        def loss(params: Tree) -> tuple[Array, Array]:
            branches = q_network(params, states[rows], keys[3])
            taken = jnp.stack([pick(p, a) for p, a in zip(branches, actions[rows].T)], 1)
            each = -(projected * jnp.clip(taken, -20, 0)).sum(2).mean(1)
            return (each * weight / weight.max()).mean(), each

        grads, each = jax.grad(loss, has_aux=True)(params)
        params, moments = descend(params, moments, grads)
        fresh = (each + 1e-6) ** w.PER_ALPHA
        target = optax.incremental_update(params, target, w.TARGET_TAU)
        return params, target, moments, priority.at[rows].set(fresh), jnp.maximum(top, fresh.max())

    def iterate(market: Tree, carry: Tree, key: Array) -> Tree:
        (env, replay, cursor, learner), keys = carry, random.split(key, 2 + spec.updates)
        params, target, moments, priority, top = learner
        state = w.observe(jnp, market[0], *env)
        action = jnp.stack(greedy(params, state, keys[0]), 1)
        env, reached, reward, done = step(market, env, action, keys[1])
        new = state, reached, action, reward, done.astype("f4")
        replay = [put(into, x, cursor) for into, x in zip(replay, new)]
        mature = (cursor - (w.N_STEP - 1) * spec.envs) % w.REPLAY
        priority = put(
            put(priority, jnp.zeros(spec.envs), cursor), jnp.full(spec.envs, top), mature
        )
        learner = params, target, moments, priority, top
        learner, _ = lax.scan(lambda c, k: (update(replay, c, k), None), learner, keys[2:])
        return (env, replay, (cursor + spec.envs) % w.REPLAY, learner), reward.mean()

    return (env, replay, jnp.zeros((), "i4"), learner), iterate


def heads(params: Tree, state: Array) -> tuple[list[Array], Array]:
    out = dense(params[2], trunk(params, state)).astype("f4")
    return [jax.nn.log_softmax(x) for x in jnp.split(out[:, :11], [5, 8], 1)], out[:, 11]


def log_prob(policy: list[Array], action: Array) -> Array:
    return sum(pick(p, a) for p, a in zip(policy, action.T))


def ppo_loss(params: Tree, batch: Tree) -> Array:
    state, action, old, advantage, target = batch
    policy, value = heads(params, state)
    ratio = jnp.exp(log_prob(policy, action) - old)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    clipped = jnp.clip(ratio, 1 - w.PPO_CLIP, 1 + w.PPO_CLIP)
    gain = jnp.minimum(ratio * advantage, clipped * advantage)
    entropy = -sum((jnp.exp(p) * p).sum(1) for p in policy)
    return (w.VALUE_WEIGHT * (value - target) ** 2 - gain - w.ENTROPY * entropy).mean()


def ppo(spec: w.Ppo, key: Array, env: Tree) -> Tree:
    shapes = [(w.STATE, w.TRUNK), (w.TRUNK, w.TRUNK), (w.TRUNK, 16)]
    params = [layer(random.fold_in(key, i), *s) for i, s in enumerate(shapes)]

    def iterate(market: Tree, carry: Tree, key: Array) -> Tree:
        (env, params, moments), (acting, shuffling) = carry, random.split(key)

        def act(env: Tree, key: Array) -> Tree:
            keys, state = random.split(key, 4), w.observe(jnp, market[0], *env)
            policy, value = heads(params, state)
            action = jnp.stack([random.categorical(k, p) for k, p in zip(keys, policy)], 1)
            env, _, reward, done = step(market, env, action, keys[3])
            return env, (state, action, log_prob(policy, action), value, reward, done)

        def back(carry: Tree, row: Tree) -> Tree:
            (following, running), (value, reward, done) = carry, row
            running = reward + w.GAMMA * ~done * (following + w.GAE_LAMBDA * running) - value
            return (value, running), running

        env, steps = lax.scan(act, env, random.split(acting, spec.horizon))
        state, action, old, value, reward, done = steps
        final = heads(params, w.observe(jnp, market[0], *env))[1]
        start = final, jnp.zeros(spec.envs)
        _, advantage = lax.scan(back, start, (value, reward, done), reverse=True, unroll=16)
        columns = state, action, old, advantage, advantage + value
        rollout = [x.reshape(spec.steps, *x.shape[2:]) for x in columns]

        def update(learner: Tree, rows: Array) -> Tree:
            grads = jax.grad(ppo_loss)(learner[0], [x[rows] for x in rollout])
            return descend(learner[0], learner[1], grads), None

        order = [random.permutation(k, spec.steps) for k in random.split(shuffling, spec.epochs)]
        order = jnp.stack(order).reshape(spec.epochs * spec.minibatches, -1)
        (params, moments), _ = lax.scan(update, (params, moments), order)
        return (env, params, moments), reward.mean()

    return (env, params, OPTIMIZER.init(params)), iterate


def start(spec: w.Dqn | w.Ppo, key: Array) -> Tree:
    env = random.randint(key, (spec.envs,), 0, STARTS), jnp.zeros((spec.envs, 6))
    return dqn(spec, key, env) if isinstance(spec, w.Dqn) else ppo(spec, key, env)


def start_many(spec: w.Dqn | w.Ppo, key: Array, runs: int) -> Tree:
    """Independent runs under one vmap. They share the replay's cursor, which keeps its writes whole."""
    axes = (0, 0, None, 0) if isinstance(spec, w.Dqn) else 0
    carry = jax.jit(jax.vmap(lambda k: start(spec, k)[0], out_axes=axes))(random.split(key, runs))
    each = jax.vmap(start(spec, key)[1], in_axes=(None, axes, 0), out_axes=(axes, 0))
    return carry, lambda market, carry, key: each(market, carry, random.split(key, runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=w.WORKLOADS)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--runs", type=int, default=1, help="seeds that train at once")
    parser.add_argument("--to-goal", action="store_true", help="count the iterations to the goal")
    args = parser.parse_args()
    spec, key = w.WORKLOADS[args.workload], random.key(0)
    market = tuple(jnp.asarray(a) for a in w.make_market())
    is_dqn = isinstance(spec, w.Dqn)
    carry, once = start(spec, key) if args.runs == 1 else start_many(spec, key, args.runs)
    per_call = (50 if is_dqn else 2) if jax.default_backend() == "gpu" else (10 if is_dqn else 1)

    def many(market: Tree, carry: Tree, key: Array) -> Tree:
        key, used = random.split(key)
        keys = random.split(used, per_call)
        carry, rewards = lax.scan(lambda c, k: once(market, c, k), carry, keys)
        return carry, key, rewards.mean(0)

    compiled = jax.jit(many, donate_argnums=1).lower(market, carry, key).compile()

    def iterate() -> Array:
        nonlocal carry, key
        carry, key, reward = compiled(market, carry, key)
        return reward

    if args.to_goal:
        w.report_goal("jax", args.workload, iterate, per_call, args.seconds)
    else:
        w.report("jax", args.workload, iterate, per_call, args.seconds, args.runs)


if __name__ == "__main__":
    main()
