import { MICROSOFT_FORMAT } from "../model/history";

// Every change to what replay gives is a rule here, with the number of the format that brought it in. An
// execution keeps the rules that it began under, so a running one keeps its values and their order. The exception is
// format 0, the rules of `durable-functions` 3.6: they last only for the episodes that Microsoft's engine recorded,
// and the execution then goes on under those of format 1.

export const NEWEST_RULES_FORMAT = 2;

export type Rules = Readonly<ReturnType<typeof rulesOf>>;

// oxlint-disable-next-line typescript/explicit-module-boundary-types -- the type would list every rule again
export function rulesOf(format: number) {
  return {
    format,

    /** A task that settles tells only the newest group that it was put in, and a group settles only when told. */
    onlyNewestGroupHears: format === MICROSOFT_FORMAT,
    /** A task begins again for each yield or group that uses it. For a call, that leaves rows which match nothing. */
    reusedTasksBeginAgain: format === MICROSOFT_FORMAT,
    /** A wait takes an event each time that it begins, even if the code has stopped waiting for it. */
    waitsTakeUnwantedEvents: format === MICROSOFT_FORMAT,
    /** An event goes only to a wait that spells its name in the same case. */
    eventNamesMatchCase: format === MICROSOFT_FORMAT,
    /** Nothing in its name tells an entity's response from an external event. */
    responsesLookLikeEvents: format === MICROSOFT_FORMAT,
    /** A timer that the code has cancelled still fires. */
    cancelledTimersFire: format === MICROSOFT_FORMAT,
    /** Suspended code is still given every arrival. Only its actions are kept back. */
    suspendedCodeRuns: format === MICROSOFT_FORMAT,
    /** Calls are still retried and polled after the code has ended. */
    retriesOutliveCode: format === MICROSOFT_FORMAT,
    /** A retry policy asks neither `isNonRetriable` nor `shouldRetry`. */
    retriesEveryFailure: format === MICROSOFT_FORMAT,
    /** A failed call throws a plain `TaskFailedError`, without the name, members and cause of what was thrown. */
    failuresAreWrapped: format === MICROSOFT_FORMAT,
    /** A sub-orchestration that was made without `df` may begin in a critical section. */
    childrenBeginUnderLock: format === MICROSOFT_FORMAT,
    /** `getInput` gives null for no input, and makes a date of any text under the key `Timestamp`. */
    inputHasNullAndDates: format === MICROSOFT_FORMAT,

    /** `newGuid` differs between executions, whatever its argument. */
    guidsNameTheirExecution: format >= 2,
    /** A `Task.any` leaves out work that has won before, while work that has only lost has yet to win. */
    racesSkipWorkThatWon: format >= 2,
    /** A loop that takes an action in each round, and so runs out of them, is rescued too. */
    rescuesAtActionLimit: format >= 2,
    /** Calls such as `df.log` count towards an endless loop in recorded episodes, as they do in new ones. */
    replayedCallsCount: format >= 2,
    /** `compareVersions` puts `9` before `10`. */
    wholeVersionsAreNumbers: format >= 2,
  };
}
