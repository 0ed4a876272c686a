/** What the console reads from the daemon, and how it asks for a change. */
import {
  keepPreviousData,
  QueryClient,
  useInfiniteQuery,
  type UseInfiniteQueryResult,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryResult,
} from "@tanstack/react-query"
import { useEffect } from "react"
import type { AgentOffer, Approval, Connection, Session, SessionQuery, Source } from "../../client/index.ts"
import { eyrie, isUnanswered, useReach } from "./client.ts"

// The daemon is usually on this machine, where the browser's idea of "offline" means nothing.
export const cache = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
})

/** Starts the key of each query that an event may make stale. */
export const LIVE = "live"

export const useSessions = (query: SessionQuery): UseInfiniteQueryResult<ReadonlyArray<Session>> =>
  useInfiniteQuery({
    queryKey: [LIVE, "sessions", query],
    queryFn: ({ pageParam }) => eyrie.sessions.list({ ...query, ...(pageParam && { cursor: pageParam }) }),
    initialPageParam: "",
    getNextPageParam: (page) => page.nextCursor,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    placeholderData: keepPreviousData,
  })

export const useSession = (id: string): UseQueryResult<Session> =>
  useQuery({ queryKey: [LIVE, "session", id], queryFn: () => eyrie.sessions.get(id) })

/** A hidden tab has no stream, so it polls to keep the count in its title right. */
export const useApprovals = (): UseQueryResult<ReadonlyArray<Approval>> =>
  useQuery({
    queryKey: [LIVE, "approvals"],
    queryFn: () => eyrie.approvals.list(),
    refetchInterval: 10_000,
    refetchIntervalInBackground: true,
  })

export const useSources = (): UseQueryResult<ReadonlyArray<Source>> =>
  useQuery({ queryKey: ["sources"], queryFn: () => eyrie.sources.list() })

export const useConnections = (): UseQueryResult<ReadonlyArray<Connection>> =>
  useQuery({ queryKey: ["connections"], queryFn: () => eyrie.connections.list() })

/** Asking starts the agent, so it is done once, and only when the answer is wanted. */
export const useOffer = (id: string | undefined, isWanted: boolean): UseQueryResult<AgentOffer> =>
  useQuery({
    queryKey: ["offer", id],
    queryFn: () => eyrie.sessions.offer(id ?? ""),
    enabled: isWanted && id !== undefined,
    staleTime: "static",
  })

/** A change. Whatever is on the screen is read again afterwards, also after a refusal, which often means it was stale. */
export const useAction = <Result, Argument = void>(
  act: (argument: Argument) => Promise<Result>,
): UseMutationResult<Result, Error, Argument> => {
  const action = useMutation({ mutationFn: act, onSettled: () => cache.invalidateQueries() })
  const reach = useReach()
  // "No daemon answers" stops being true when it is back.
  useEffect(() => {
    if (reach === "online" && isUnanswered(action.error)) action.reset()
  }, [reach])
  return action
}
